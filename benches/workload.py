"""The workloads that are compared across servers."""

from enum import Enum


class Workload(Enum):
    UNCHANGED = "Unchanged PUT"
    UNCHANGED_CSR = "Unchanged PUT with a CSR"
    CSR = "New certificate from a CSR"
    KEY = "New key and certificate"
    SSH = "New SSH certificate"


ISSUANCE_WORKLOADS = (Workload.CSR, Workload.KEY, Workload.SSH)
