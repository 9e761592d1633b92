"""Scaled out: Celery carries the jobs, and Redis pub/sub the hints and drafts.

Only this package imports Celery and redis, and it is loaded only when ENVOY_REDIS_URL is set.
"""
