"""Problems with defined variables. The search over cells solves a relaxation, and intervals test what it proposes."""
