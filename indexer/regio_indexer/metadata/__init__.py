"""Photo metadata from the file itself, its sidecars and its filename.

Invalid metadata is ignored; it never causes a photo to fail.
"""
