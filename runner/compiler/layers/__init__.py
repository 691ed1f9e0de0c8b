"""Turns a whole-sequence layer into a step, which `graph/` can then trace like a cell's.

recording.py    notes the torch functions that the layer calls, at two lengths
values.py       what stands for each of the layer's tensors within one time step
along_time.py   the calls that move values along time: shifts, convolutions and sums
scores.py       attention, as one call or written out
translation.py  goes through the calls, and checks each new length against the recordings
"""
