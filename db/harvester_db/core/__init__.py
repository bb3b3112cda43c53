"""The tables, connections and transactions on which every query is built."""
