"""The machine code, written in Python with the few words of code.py. These files load only when it has to be built."""
