"""The whole analysis of the baseball salaries. It writes baseball.png in the current folder."""

import matplotlib.pyplot as plt

import rdr

players = rdr.datasets.load_hitters().select_dtypes("number")
model = rdr.RenyiDR.from_formula("np.log(Salary) ~ .", players)
results = model.fit()
print(results.summary())
print(results.select_dimension().summary())
print(results.select_alpha().summary())

print("\nThe outliers:")
print(results.outlier_test().query("outlier")[["pvalue", "reason"]].to_string())

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
results.plot_variates(ax=left)
results.plot_outliers(ax=right)
figure.savefig("baseball.png", dpi=150)
print("\nSaved baseball.png")
