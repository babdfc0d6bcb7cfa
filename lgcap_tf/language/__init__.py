"""From a question's text to its words, its parse tree and the layout that guides routing."""
