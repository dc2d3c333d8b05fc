"""How far the default allocator believes a forecast: its centre and its spread, apart."""
