"""Near-duplicate detection by local features and geometric verification.

The constants were tuned on altered copies of Wang's photos and MSRC's training photos, which
include many repeated shots of one scene. Those of the comparison at full resolution were tuned on
altered COCO photos, and on generated invoices and screenshots.
"""
