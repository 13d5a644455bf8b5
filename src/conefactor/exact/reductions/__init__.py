"""The problems that are exact NMF in other words, and the reduction from satisfiability."""
