"""Step functions in PyTorch → machine code. It knows nothing of tasks or of any one cell.

stages       what is given, and its meaning on torch
tracing      each step, run on one example → graph (with memory, lowering, composites, loops)
derivatives  the backward loops
schedule     order and fusion
buffers      registers, scratch memory and the tape
emit         LLVM IR (with frame, groups, products, ports, functions, code)
program      the code, bound to arrays
verify       the comparison with torch (with purity)
compile      all of these in turn
"""
