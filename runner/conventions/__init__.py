"""Any PyTorch sequence model → a cell or a time-first layer, which is all that a network knows.

constructor.py   which arguments of a class or function are its sizes
adapters.py      the calling conventions, each as a wrapper around a module
behaviour.py     experiments on a model: is it causal, and does it keep examples apart?
settling.py      tries each convention on a module, and takes the one that behaves
errors.py        what the user is told where none does, or several do
"""
