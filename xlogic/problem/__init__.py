"""Problems: the one question that the solvers answer, and how questions about models are put in its form."""
