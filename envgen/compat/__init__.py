"""What works with what: the matrix, the cards, the rules and the resolver. It touches only its own data."""
