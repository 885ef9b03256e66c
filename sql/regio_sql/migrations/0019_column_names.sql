-- Private columns take the names that the code uses. Only the catalogue changes, and indexes and
-- constraints follow their columns. No partitioned table is affected.
ALTER TABLE regio_store.collections RENAME last_slot TO last_class_id;
ALTER TABLE regio_store.collections RENAME calibrated_on TO approximate_image_count;
ALTER TABLE regio_store.classes RENAME slot TO class_id;
ALTER TABLE regio_store.class_scores RENAME slot TO class_id;
ALTER TABLE regio_store.corrections RENAME slot TO class_id;
ALTER TABLE regio_store.corrections RENAME of_object TO is_object;
ALTER TABLE regio_store.labels RENAME slots TO class_ids;
ALTER TABLE regio_store.rule_changes RENAME slots TO class_ids;
ALTER TABLE regio_store.training_masks RENAME slots TO class_ids;
ALTER TABLE regio_store.analyses RENAME overall TO global_descriptor;
ALTER TABLE regio_store.analyses RENAME looked_closer TO detection_done;
ALTER TABLE regio_store.estimated_priors RENAME slot TO class_id;
