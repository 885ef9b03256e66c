"""Looking up, listing and deleting stored photos, and serving their originals."""
