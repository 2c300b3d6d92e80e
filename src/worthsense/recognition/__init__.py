"""Features and inference, with numpy alone."""
