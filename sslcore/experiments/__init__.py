"""Many runs with one question: comparisons of methods, simulations of picking strategies, and the playground."""
