"""Stored events, for people: lists, spreadsheets and the shift report."""
