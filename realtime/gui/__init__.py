"""The desktop window. Nothing else imports Qt."""
