//! Counting data apart: statistics as values, and a dataset in partitions.

use hmm_model::{DataSummary, Dataset, InMemory, NoteKind, Result, Statistics, Template};

use super::*;

/// Data in several places, of which the first serves as the sample.
struct Partitions<'a>(Vec<InMemory<'a>>);

impl Dataset for Partitions<'_> {
    fn statistics(&self, model: &Model) -> Result<Statistics> {
        let mut all = self.0[0].statistics(model)?;
        for partition in &self.0[1..] {
            all.merge(&partition.statistics(model)?)?;
        }
        Ok(all)
    }

    fn log_likelihood(&self, model: &Model) -> Result<f64> {
        self.0.iter().map(|partition| partition.log_likelihood(model)).sum()
    }

    fn summary(&self, model: &Model) -> Result<DataSummary> {
        let mut all = DataSummary::default();
        for partition in &self.0 {
            all.merge(&partition.summary(model)?);
        }
        Ok(all)
    }

    fn sample(&self) -> &InMemory<'_> {
        &self.0[0]
    }
}

#[test]
fn partitions_give_the_fit_of_all_the_data() {
    let truth = emitting(Emission::gaussian([0, 3], [1, 2]));
    let data: Vec<_> = (0..4).map(|seed| truth.sample(300, seed).columns).collect();
    let partitions = Partitions(data.iter().map(|one| InMemory::new(vec![one.into()], &plan).unwrap()).collect());

    let given = Trainer::from_model(truth).iterations(5).tolerance(0.0);
    assert_close(&given.fit_dataset(&partitions).unwrap().history, &fit(given, &data).history, 1e-13, "given");

    let new = Trainer::new(2).emission(Template::gaussian());
    let (apart, together) = (new.fit_dataset(&partitions).unwrap(), fit(new, &data));
    assert!((apart.log_likelihood - together.log_likelihood).abs() < 1e-3);
    assert_eq!((apart.observations, apart.parameters), (1200, 7));
}

#[test]
fn statistics_of_models_with_the_same_numbers_do_not_merge() {
    let rows = [[0.25, 0.75], [0.5, 0.5]];
    let symbols = || two_states().emission(Emission::categorical(["x", "y"], rows));
    let ending = |end: [f64; 2]| symbols().transitions([[0.8, 0.1], [0.2, 0.7]]).end(end);
    let counts = |emission| two_states().emission(emission);
    let pairs = [
        (symbols(), two_states().emission(Emission::categorical(["y", "x"], rows))),
        (symbols(), two_states().emission(Emission::categorical(["x", "y"], rows).unknown("y"))),
        (symbols(), symbols().labels(["same", "same"])),
        (ending([0.1, 0.1]), ending([0.1 + 1e-13, 0.1])),
        (counts(Emission::poisson([1, 2]).columns(["x"])), counts(Emission::poisson([1, 2]).columns(["y"]))),
        (counts(Emission::gamma([1, 2], [3, 4])), counts(Emission::von_mises([1, 2], [3, 4]))),
    ];
    for (one, other) in pairs {
        let [one, other] = [one, other].map(|builder| builder.build().unwrap());
        let count = |model: &Model| Statistics::count(model, [&model.sample(20, 1).columns], None, &plan).unwrap();
        assert_says(&count(&one).merge(&count(&other)).unwrap_err().to_string(), &["another model"]);
        assert!(Trainer::from_model(one.clone()).maximise(&count(&other)).is_err());
        assert!(count(&one).merge(&count(&one.to_builder().build().unwrap())).is_ok());
    }
}

#[test]
fn an_m_step_says_that_a_state_collapsed() {
    let model = emitting(Emission::gaussian([0, 50], [1, 1]));
    let kinds = |values: &[f64]| {
        let statistics = Statistics::count(&model, [values], None, &plan).unwrap();
        let next = Trainer::from_model(model.clone()).maximise(&statistics).unwrap();
        next.notes().iter().map(|note| note.kind()).collect::<Vec<_>>()
    };
    assert_eq!(kinds(&[0.1, -0.7, 50.0, 1.3, 0.4]), [NoteKind::Collapsed]);
    assert_eq!(kinds(&[0.1, -0.7, 50.0, 50.0, 50.0, 50.0, 1.3, 0.4]), [NoteKind::AtBound]);
    assert_eq!(kinds(&[0.1, -0.7, 49.0, 51.5, 50.2, 1.3, 0.4]), []);
}
