-- What a class has learned from boxes. `model` is what it has learned of regions.
ALTER TABLE regio_store.classes ADD object_model bytea;
