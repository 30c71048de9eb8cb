"""A view takes the session and the URL's parameters, and returns the values for its template."""
