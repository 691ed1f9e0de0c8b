"""What stored runs show: measures, the choice of a rate, comparisons and verdicts.

Everything here returns numbers and plain data. Sentences, tables and plots belong to report/.
"""
