"""The log is the truth: results and board changes in one order. Friends, names and keys are stored beside it."""
