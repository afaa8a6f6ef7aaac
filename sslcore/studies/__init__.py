"""Many runs with one question: comparisons of methods, races of picking strategies, and the playground."""
