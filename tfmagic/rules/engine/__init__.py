"""What all families build on: the form of a rule, and questions to put to a recording."""
