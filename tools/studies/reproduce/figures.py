"""What the papers print. Each figure is the paper's own, in the paper's unit."""

# R. Chhetri, arXiv:2603.19340v4. Tables II to IV: mean milliseconds, and CV in percent.
CHHETRI_TIME = {
    "ML-KEM-512": {"keygen": (9.94, 1.45), "encaps": (11.53, 0.16), "decaps": (14.23, 0.19)},
    "ML-KEM-768": {"keygen": (16.02, 0.52), "encaps": (18.58, 0.11), "decaps": (22.02, 0.07)},
    "ML-KEM-1024": {"keygen": (25.18, 0.45), "encaps": (28.10, 0.06), "decaps": (32.45, 0.06)},
    "ML-DSA-44": {"keygen": (39.8, 0.9), "sign": (158.9, 67.5), "verify": (44.0, 0.1)},
    "ML-DSA-65": {"keygen": (68.4, 0.1), "sign": (256.6, 73.1), "verify": (72.2, 0.0)},
    "ML-DSA-87": {"keygen": (114.3, 0.5), "sign": (355.2, 65.6), "verify": (120.2, 0.0)},
    "RSA-2048": {"keygen": (215_612, 43.4), "encrypt": (139.7, 1.2), "decrypt": (3393, 2.4)},
    "ECDSA-P256": {"keygen": (83.6, 0.4), "sign": (92.6, 0.4), "verify": (321.4, 0.0)},
    "ECDH-P256": {"agreement": (617.0, 0.4)},
}
CHHETRI_SIGNATURES = 100
# Section V-C: the fastest and slowest of its five RSA keys, in milliseconds.
CHHETRI_RSA_RANGE = (46_100, 303_000)
# Table III and section V-B, in milliseconds.
CHHETRI_SIGNING = {
    "ML-DSA-44": {"min": 70.1, "p95": 384.7, "p99": 489.9, "max": 541.7},
    "ML-DSA-65": {"p95": 580.7, "p99": 953.6},
    "ML-DSA-87": {"p95": 836.6, "p99": 1125.0},
}
# FIPS 204, table 1, which the paper quotes.
EXPECTED_ATTEMPTS = {"ML-DSA-44": 4.25, "ML-DSA-65": 5.1, "ML-DSA-87": 3.85}
# Table V: 3.3 V at 24 mA, and millijoules for a scheme's operations together.
CHHETRI_WATTS = 0.0792
CHHETRI_ENERGY = {
    "ML-KEM-512": 2.83,
    "ML-KEM-768": 4.48,
    "ML-KEM-1024": 6.79,
    "ML-DSA-44": 19.22,
    "ML-DSA-65": 31.46,
    "ML-DSA-87": 46.71,
    "ECDH-P256": 48.87,
    "ECDSA-P256": 39.41,
    "RSA-2048": 279.8,
}
# Table VI: KB of stack, of code, and of RAM in all.
CHHETRI_MEMORY = {
    "ML-KEM-512": (9.4, 5.1, 12.1),
    "ML-KEM-768": (14.2, 5.2, 17.7),
    "ML-KEM-1024": (20.0, 6.7, 24.9),
    "ML-DSA-44": (50.6, 8.9, 55.5),
    "ML-DSA-65": (77.6, 8.4, 84.8),
    "ML-DSA-87": (119.6, 8.7, 128.9),
}
# Table VII: thousands of Cortex-M4 cycles, from pqm4, and the Cortex-M0+'s slowdown.
CHHETRI_M4 = {"ML-KEM-512": (2474, 1.92), "ML-KEM-768": (4163, 1.81), "ML-KEM-1024": (6331, 1.80)}

# Y. Kim and S. C. Seo, ASIA CCS 2025. Table 7 is in tools/bench/avr/bench.py.
# Table 8, for Kyber-512: thousands of cycles, seconds at 7.37 MHz, and stack.
KIM_SEO_HANDSHAKE = {"request": (13876, 1.88, 5726), "response": (17957, 2.44, 5184)}
# Section 7.6.
KIM_SEO_MILLIJOULES = 71.75

# J. Xiang and L. Li, on a Cortex-M4 at 168 MHz. Figures in threes are for these payloads.
XIANG_LI_KHZ = 168_000
XIANG_LI_BAUD = 115_200
PAYLOADS = (10, 50, 100)
# Table 2: cycles of an NTT in C, and with every optimisation.
XIANG_LI_NTT = (320_000, 148_000)
# Tables 3 to 5, in milliseconds.
XIANG_LI_TIME: dict[str, dict[str, tuple[float, ...]]] = {
    "ECDSA-P256": {"keygen": (1.5,), "sign": (9.19, 9.39, 9.59), "verify": (16.0, 16.2, 16.4)},
    "ML-DSA-44": {"keygen": (151,), "sign": (657, 663, 669), "verify": (416, 420, 424)},
    "ML-DSA-65": {"keygen": (249,), "sign": (842, 853, 864), "verify": (528, 533, 538)},
    "ML-DSA-87": {"keygen": (357,), "sign": (1122, 1136, 1150), "verify": (703, 710, 717)},
}
# Tables 6 and 7: KB of flash, stack, keys, buffers, and RAM in all.
XIANG_LI_MEMORY = {
    "ECDSA-P256": (9.7, 0.8, 0.1, 1.2, 2.1),
    "ML-DSA-44": (37.2, 6.4, 3.8, 12.5, 22.7),
    "ML-DSA-65": (54.8, 8.7, 5.8, 18.3, 32.8),
    "ML-DSA-87": (73.9, 11.2, 7.3, 24.6, 43.1),
}
XIANG_LI_ALL_SETS_FLASH = 112.7
# Table 8: a message's bytes. No scheme means unsigned.
XIANG_LI_BYTES = {
    "": (18, 58, 108),
    "ECDSA-P256": (82, 122, 172),
    "ML-DSA-44": (2438, 2478, 2528),
    "ML-DSA-65": (3327, 3367, 3417),
    "ML-DSA-87": (4645, 4685, 4735),
}
# Table 9, at 50 bytes and QoS 1: milliseconds of signing, network, verification, and in all.
XIANG_LI_LATENCY = {
    "ECDSA-P256": (9.39, 28.5, 16.2, 54.1),
    "ML-DSA-44": (663.0, 31.2, 420.0, 1114.2),
    "ML-DSA-65": (853.0, 33.8, 533.0, 1419.8),
    "ML-DSA-87": (1136.0, 37.4, 710.0, 1883.4),
}
# Table 10: messages a second.
XIANG_LI_RATE = {
    "ECDSA-P256": (108.7, 106.4, 104.2),
    "ML-DSA-44": (1.52, 1.51, 1.49),
    "ML-DSA-65": (1.18, 1.17, 1.16),
    "ML-DSA-87": (0.89, 0.88, 0.87),
}
# Table 11: ML-DSA-65 and -87 over ML-DSA-44.
XIANG_LI_RATIOS = {
    "signing time": (1.30, 1.75),
    "verification time": (1.27, 1.72),
    "signature size": (1.37, 1.91),
    "RAM": (1.45, 1.90),
    "flash": (1.47, 1.99),
}

# Er. Siddharth, on an STM32F407. Section 3.2: the paper's name for each scheme.
SIDDHARTH_NAMES = {
    "NTRU-HPS-2048-509": "NTRU",
    "ML-KEM-512": "Ring-LWE",
    "Falcon-512": "FALCON",
    "SPHINCS+-SHA2-128s": "SPHINCS+",
}
SIDDHARTH_KHZ = 120_000
# Table 1, in that order: means and standard deviations.
SIDDHARTH_TABLE = {
    "time": ((120.5, 10.2), (98.2, 8.7), (135.7, 12.5), (200.4, 15.3)),
    "RAM": ((48.3, 3.1), (52.7, 2.8), (60.1, 4.4), (36.9, 2.5)),
    "energy": ((5.6, 0.7), (4.8, 0.5), (6.2, 0.9), (8.1, 1.1)),
}
# Under it: F, and its second degrees of freedom.
SIDDHARTH_ANOVA = {"time": (45.6, 196), "RAM": (32.4, 116), "energy": (29.1, 196)}
# Section 5.3: a handshake's time over NTRU's, which it calls "comparable" for FALCON; and days.
SIDDHARTH_HANDSHAKE = (1, 0.8, None, 1.65)
SIDDHARTH_RETRANSMISSIONS = (1, None, None, 1.8)
SIDDHARTH_DAYS = (135, 145, 128, 115)
# pqm4's benchmarks.csv at 6841a6bc, on a board: cycles of falcon-512-tree's signing in m4-ct,
# which is assembly with the key expanded ahead.
PQM4_FALCON_SIGN = 17_669_755
