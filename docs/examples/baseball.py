"""The whole analysis of the baseball salaries. It writes baseball.png in the current folder."""

import matplotlib.pyplot as plt

import rdr

players = rdr.datasets.load_hitters().select_dtypes("number")
model = rdr.RenyiDR.from_formula("np.log(Salary) ~ .", players)
results = model.fit()
print(results.summary())
print(results.select_dimension().summary())
print(results.select_alpha().summary())

influence = model.fit(ndim=1).get_influence()
print("\nThe strangest rows, with one direction:")
print(influence.summary_frame().nlargest(8, "outlyingness")[["outlyingness", "sif"]].round(2))

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
results.plot_variates(ax=left)
influence.plot_influence(ax=right)
figure.savefig("baseball.png", dpi=150)
print("\nSaved baseball.png")
