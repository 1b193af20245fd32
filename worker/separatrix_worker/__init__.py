"""The durable record of studies, and the tasks that advance them on Celery or a local process pool."""
