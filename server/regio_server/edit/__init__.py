"""User edits of collections, classes, rules and labels."""
