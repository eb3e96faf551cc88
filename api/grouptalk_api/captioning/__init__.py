"""The routes that caption, and the machinery behind them."""
