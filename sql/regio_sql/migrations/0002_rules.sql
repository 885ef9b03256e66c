-- Consistency rules and their history.

CREATE TABLE regio.consistency_rules (
    collection text NOT NULL,
    class_a text NOT NULL,
    class_b text NOT NULL,
    consistency double precision NOT NULL CHECK (consistency BETWEEN 0 AND 1),
    origin text NOT NULL DEFAULT 'manual' CHECK (origin IN ('default', 'learned', 'manual')),
    PRIMARY KEY (collection, class_a, class_b),
    FOREIGN KEY (collection, class_a) REFERENCES regio_store.classes (collection, name)
        ON UPDATE CASCADE ON DELETE CASCADE,
    FOREIGN KEY (collection, class_b) REFERENCES regio_store.classes (collection, name)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE UNIQUE INDEX one_rule_for_a_pair
ON regio.consistency_rules (collection, least(class_a, class_b), greatest(class_a, class_b));

COMMENT ON TABLE regio.consistency_rules IS
    'How well two classes go together in one photo. Edit it freely: the server relabels what is affected.';
COMMENT ON COLUMN regio.consistency_rules.consistency IS
    'From 0 (never together) to 1 (the same as no rule). (a, b) and (b, a) are one rule.';
COMMENT ON COLUMN regio.consistency_rules.origin IS
    'default (shipped), learned (from co-occurrence) or manual. Any edit by a person makes it manual.';

-- Also tells the server which photos an edit concerns, and which rules a person has deleted.
CREATE TABLE regio_store.rule_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    collection_id integer NOT NULL REFERENCES regio_store.collections ON DELETE CASCADE,
    revision bigint NOT NULL,
    slots smallint[] NOT NULL,  -- the two classes, lower slot first
    class_a text NOT NULL,
    class_b text NOT NULL,
    old_consistency double precision,
    new_consistency double precision,
    origin text NOT NULL,
    changed_by text NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON regio_store.rule_changes (collection_id, revision);
CREATE INDEX ON regio_store.rule_changes (collection_id, slots);
