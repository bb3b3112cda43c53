"""When harvests fire, how large their jobs are, and how workers share them."""
