"""The works that methods paragraphs cite."""

from collections.abc import Iterable

from obverse.engine.results.result import Notes
from obverse.engine.results.statements import Statement

WORKS = {
    "Tewari et al. 2021": "Tewari P, et al. Estimating the conditional probability of developing human papilloma "
    "virus related oropharyngeal cancer by combining machine learning and inverse Bayesian modelling. PLoS Comput "
    "Biol 2021;17:e1009289. doi:10.1371/journal.pcbi.1009289",
    "Chipman et al. 2010": "Chipman HA, George EI, McCulloch RE. BART: Bayesian additive regression trees. "
    "Ann Appl Stat 2010;4:266-298. doi:10.1214/09-AOAS285",
    "Vehtari et al. 2021": "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner P-C. Rank-normalization, folding, and "
    "localization: an improved R-hat for assessing convergence of MCMC. Bayesian Anal 2021;16:667-718. "
    "doi:10.1214/20-BA1221",
    "Korn and Graubard 1998": "Korn EL, Graubard BI. Confidence intervals for proportions with small expected "
    "number of positive counts estimated from survey data. Surv Methodol 1998;24:193-201.",
    "Abril-Pla et al. 2023": "Abril-Pla O, et al. PyMC: a modern, and comprehensive probabilistic programming "
    "framework in Python. PeerJ Comput Sci 2023;9:e1516. doi:10.7717/peerj-cs.1516",
    "Quiroga et al. 2022": "Quiroga M, et al. Bayesian additive regression trees for probabilistic programming. "
    "2022. arXiv:2206.03619.",
    "Nair et al. 2022": "Nair V, et al. Development and validation of a decision analytical model for posttreatment "
    "surveillance for patients with oropharyngeal carcinoma. JAMA Netw Open 2022. "
    "doi:10.1001/jamanetworkopen.2022.7240",
    "Holst et al. 2022": "Holst A, et al. Identifying causal relationships of cancer treatment and long-term health "
    "effects among 5-year survivors of childhood cancer in Southern Sweden. Commun Med 2022. "
    "doi:10.1038/s43856-022-00081-z",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y. Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. J R Stat Soc B 1995;57:289-300. doi:10.1111/j.2517-6161.1995.tb02031.x",
    "Greenland and Robins 1985": "Greenland S, Robins JM. Estimation of a common effect parameter from sparse "
    "follow-up data. Biometrics 1985;41:55-68.",
    "Silcocks 1994": "Silcocks P. Estimating confidence limits on a standardised mortality ratio when the expected "
    "number is not error free. J Epidemiol Community Health 1994;48:313-317.",
    "Dong et al. 2015": "Dong H, et al. Estimating the burden of recurrent events in the presence of competing risks: "
    "the method of mean cumulative count. Am J Epidemiol 2015;181:532-540.",
    "Ghosh and Lin 2000": "Ghosh D, Lin DY. Nonparametric analysis of recurrent events and death. Biometrics "
    "2000;56:554-562.",
    "İnce et al. 2023": "İnce O, et al. Prediction of carcinogenic human papillomavirus types in cervical cancer from "
    "multiparametric magnetic resonance images with machine learning-based radiomics models. "
    "Diagn Interv Radiol 2023;29:460-468. doi:10.4274/dir.2022.221335",
    "Tustison et al. 2010": "Tustison NJ, et al. N4ITK: improved N3 bias correction. IEEE Trans Med Imaging "
    "2010;29:1310-1320. doi:10.1109/TMI.2010.2046908",
    "van Griethuysen et al. 2017": "van Griethuysen JJM, et al. Computational radiomics system to decode the "
    "radiographic phenotype. Cancer Res 2017;77:e104-e107. doi:10.1158/0008-5472.CAN-17-0339",
    "Besag and Clifford 1991": "Besag J, Clifford P. Sequential Monte Carlo p-values. Biometrika 1991;78:301-304. "
    "doi:10.1093/biomet/78.2.301",
    "Guyot et al. 2012": "Guyot P, Ades AE, Ouwens MJNM, Welton NJ. Enhanced secondary analysis of survival data: "
    "reconstructing the data from published Kaplan-Meier survival curves. BMC Med Res Methodol 2012;12:9. "
    "doi:10.1186/1471-2288-12-9",
}


def with_references(sentences: Iterable[str]) -> tuple[Notes, Notes]:
    """A methods paragraph, without its empty sentences, and the works that it names."""
    text = " ".join(filter(None, sentences))
    cited = sorted((key for key in WORKS if key in text), key=text.index)
    return Notes("Methods", (Statement.public(text),)), Notes(
        "References", tuple(Statement.public(WORKS[key]) for key in cited)
    )
