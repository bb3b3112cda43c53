"""The measurements behind docs/operations/performance.md. Run them with scripts/benchmark."""
