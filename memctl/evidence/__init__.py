"""What a model claims, and the checks that hold it to what was said."""
