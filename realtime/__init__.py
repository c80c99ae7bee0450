"""The application: cameras in, boxes out."""
