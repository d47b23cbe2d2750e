"""A sweep's folder, on a disk or in a bucket: its journal, its trials and their keys."""
