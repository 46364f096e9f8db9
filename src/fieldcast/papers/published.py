"""The papers' data sets and figures.

Mismatch: Montesinos-López et al., Tables 2 and A1. Sparse testing: Montesinos-López et al., Genes 2025,
16, 827, Tables A1 to A5, averaged over the four test fractions.
"""

MISMATCH_DATA = (
    "https://raw.githubusercontent.com/osval78/Mistmach_Penalized_Regression/42e4e2dcab41143298d8de19bd494b79f2c83809/"
)
SPARSE_TESTING_DATA = (
    "https://raw.githubusercontent.com/osval78/Sparse_testing_Across/2ef686a4e3d8441b47ffe35b50d87fc66a99641b/"
)

CHECKSUMS = {
    "Soybean_2.RData": "5b253ad13afe157efa63be444c8ddfe7876745486b63b3fc46db9e600e6bdef8",
    "Soybean_3.RData": "7e4ecdb2ad1037a373fe132772bf03bbd1303cee4baf07b59b614b4a4dbcac79",
    "Soybean_4.RData": "e16f762914f1c6c34693985585d10f3383ae67319e751807ad6e21aaa6489dbb",
    "TPE_1_2021_2022.RData": "01e2930787f783edb74688919aef82f45f2ce6ee07b91680859f5d2eb61527fb",
    "TPE_1_2022_2023.RData": "64dd31ae7fa7ce5ff714d6af439464b4c984351c2365332b0fd46c53c3616675",
    "TPE_2_2021_2022.RData": "98f2f04ec5efdacba3d1fea8c4280ec2da0b829aa9dd8f688845195771756330",
    "TPE_2_2022_2023.RData": "ace4fb592ce718ae6b6020c325e93d575f2a6c346da23205f0c03734d955f1fe",
    "TPE_3_2021_2022.RData": "26540a3d51fabba794436b768fb120576a962d21ca85fea7383b6151950ef29e",
    "TPE_3_2022_2023.RData": "5b5201e6f2d128ba5bb4f11f0fbb2f61e545c9ed2c74e19251b2fd7e0cbb56f5",
}

MISMATCH_MODELS = ("Ridge", "ENet", "Lasso", "WRidge_authors", "WENet_authors", "WLasso_authors")
# NRMSE by data set and trait, in the order of the models.
MISMATCH = {
    "Maize_1": {
        "GDD_ASI": (1.371, 1.427, 1.433, 1.303, 1.307, 1.332),
        "GDD_DTT": (1.371, 1.429, 1.433, 1.303, 1.307, 1.332),
    },
    "Maize_2": {
        "GDD_ASI": (1.647, 1.669, 1.674, 1.571, 1.662, 1.679),
        "GDD_DTT": (1.647, 1.669, 1.674, 1.571, 1.662, 1.679),
    },
    "Maize_3": {
        "GDD_ASI": (1.38, 1.405, 1.409, 1.331, 1.369, 1.37),
        "GDD_DTT": (1.381, 1.404, 1.407, 1.333, 1.369, 1.37),
    },
    "Maize_4": {
        "GDD_ASI": (1.544, 1.544, 1.55, 1.465, 1.501, 1.513),
        "GDD_DTT": (1.546, 1.546, 1.547, 1.464, 1.502, 1.513),
    },
    "Soybean_1": {
        "R8": (1.27, 1.241, 1.254, 1.284, 1.274, 1.255),
        "height": (1.143, 1.193, 1.195, 1.191, 1.239, 1.227),
    },
    "Soybean_2": {
        "R8": (1.545, 1.554, 1.559, 1.515, 1.47, 1.473),
        "height": (1.342, 1.361, 1.357, 1.332, 1.316, 1.313),
    },
    "Soybean_3": {
        "R8": (1.264, 1.25, 1.276, 1.292, 1.278, 1.264),
        "height": (1.093, 1.104, 1.097, 1.085, 1.097, 1.069),
    },
    "Soybean_4": {
        "R8": (1.066, 1.09, 1.146, 1.069, 1.127, 1.116),
        "height": (1.121, 1.176, 1.18, 1.129, 1.156, 1.132),
    },
}

SPARSE_TESTING_MODELS = ("GBLUP", "GBLUP_Ad")
# Correlations, in the order of the models.
SPARSE_TESTING = {
    "TPE_1_2021_2022": (0.03, 0.14),
    "TPE_1_2022_2023": (0.02, 0.17),
    "TPE_2_2021_2022": (-0.02, -0.16),
    "TPE_2_2022_2023": (-0.06, 0.03),
    "TPE_3_2021_2022": (-0.03, 0.30),
    "TPE_3_2022_2023": (0.02, 0.44),
}


def get_file_name(data_set: str) -> str:
    """Return the name of the file that holds `data_set` in the authors' repository."""
    return data_set.replace("Maize_", "Maize-Part") + ".RData"
