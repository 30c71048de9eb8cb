"""What masking looks for."""
