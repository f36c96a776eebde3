"""The compiled engine: trace a program once, lower it to a tape, and replay the tape on many samples at once.

trace -> lower (products, tape) -> assemble (layout) -> machine -> native/
"""
