"""Reading prose by rule: its words, numbers, dates, names and negations. No I/O and no model."""
