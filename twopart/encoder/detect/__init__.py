"""Quick looks at the data. They only ever add candidates."""
