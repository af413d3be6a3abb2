"""Li Rui's models: one Markov chain, and one for each vehicle class and time band."""
