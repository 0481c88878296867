"""Context-free word vectors. A contextual one would leak the word that DIORA must predict."""
