"""Classify the rows of a CSV file, and save a model that predicts from raw rows.

python examples/csv_classifier.py iris.csv species
"""

import sys

import samediff
from samediff import MultiLayerNetwork, nn, train
from samediff.data import TableEncoder, read_table

path, label = sys.argv[1:3]
table = read_table(path).collect().sample(fraction=1, shuffle=True, seed=123)
count = table.height * 65 // 100
training, testing = table[:count], table[count:]

# Both learn from the training rows alone.
encoder = TableEncoder.fit(training, label=label, task="classification")
normalizer = encoder.standardizer()
print(encoder.summary())

net = MultiLayerNetwork(
    nn.VectorInput(*encoder.shape),
    [
        nn.Dense(3, activation="tanh"),
        nn.Dense(3, activation="tanh"),
        nn.Output(len(encoder.class_names)),
    ],
    weight_init="xavier",
    updater=train.Sgd(0.1),
    l2=1e-4,
    seed=6,
)
net.preprocessing, net.normalizer = encoder, normalizer

net.fit(normalizer.transform(encoder.transform(training)), epochs=1000)
print(f"Trained on {count} rows.\n{net.evaluate(normalizer.transform(encoder.transform(testing)))}")
net.save("classifier.samediff")

# The file needs nothing else. So does `samediff predict classifier.samediff new.csv`.
record = testing.drop(label).row(0, named=True)
print(record, "->", samediff.load("classifier.samediff").predict(record)[0])
