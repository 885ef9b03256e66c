"""The search pipeline, in execution order.

    plan.py     builds one scorer (scorers/) and the exclusions from a request
    recall/     *fetches* candidates from the scorer's sources, and *prefilters* them
    ranking.py  *rescores* them from their regions and objects; deepens recall if too few remain

score_fusion.py defines how several scores are combined.
"""
