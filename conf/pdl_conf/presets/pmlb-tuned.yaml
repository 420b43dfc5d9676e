# PDR, local pairs and Auto, untuned, against rivals that are tuned in every training fold.
# The data is PMLB's real sets without their copies, less 201_pol, which is too large for GaussianProcess.
data:
  - pmlb:1027_ESL
  - pmlb:1029_LEV
  - pmlb:1030_ERA
  - pmlb:1089_USCrime
  - pmlb:1096_FacultySalaries
  - pmlb:195_auto_price
  - pmlb:197_cpu_act
  - pmlb:210_cloud
  - pmlb:228_elusage
  - pmlb:230_machine_cpu
  - pmlb:294_satellite_image
  - pmlb:485_analcatdata_vehicle
  - pmlb:503_wind
  - pmlb:527_analcatdata_election2000
  - pmlb:529_pollen
  - pmlb:542_pollution
  - pmlb:547_no2
  - pmlb:556_analcatdata_apnea2
  - pmlb:560_bodyfat
  - pmlb:663_rabe_266
  - pmlb:666_rmftsa_ladata
  - pmlb:678_visualizing_environmental
  - pmlb:690_visualizing_galaxy
  - pmlb:695_chatfield_4
  - pmlb:706_sleuth_case1202
  - pmlb:712_chscase_geyser1
models:
  - {name: ExtraTrees, methods: [plain-full, pdr-full, pdr-Adaptive-full, pdr-local]}
  - Auto
  - GaussianProcess
  - {name: SVR, tune: &budget {trials: 10}}
  - {name: ExtraTrees, label: ExtraTrees-tuned, tune: *budget}
  - {name: CatBoost, tune: *budget}
  - {name: LightGBM, tune: *budget}
methods: [plain-full]
protocol: {folds: 5, repeats: 1}
