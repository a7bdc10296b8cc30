"""What a user must know before trusting a fit. Each warning names its cause and a remedy."""
