-- The classes that a correction teaches against: those that the model had wrongly given.
ALTER TABLE regio_store.corrections ADD against smallint[] NOT NULL DEFAULT '{}';
