"""One scorer for each kind of query clause: text, sentence, example and feedback."""
