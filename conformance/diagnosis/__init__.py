"""Says what a failure needs, where its errors lie, and which known mistake reproduces them."""
