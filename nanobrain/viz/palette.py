"""The colours of every picture and plot. They are Okabe and Ito's, which stay apart under colour blindness."""

BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
GREY, FAINT, INK = "#6B6B6B", "#B5B5B5", "#222222"

POSITIVE, NEGATIVE, FAULT = BLUE, ORANGE, PINK
CLASSES = [ORANGE, BLUE, GREEN, PINK, "#E69F00", "#56B4E9", "#F0E442", "#000000"]
FILLS = {"parameter": "#FBF3C4", "input": "#D5F0E6", "constant": "#FFFFFF", "draw": "#FFFFFF", "inner": "#F3F3F3"}
