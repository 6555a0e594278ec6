"""What the `faces` and `audio` stages share: source files in, store entries and a table out."""
