"""`webtext ask`: puts a prompt to a language model for each chosen document of a build."""
