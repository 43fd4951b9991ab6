use hmm_io::{Reader, TableOptions};

use crate::assert_says;

pub fn npy(kind: &str, fortran: &str, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat().into_iter().chain(data).collect()
}

pub fn logs(bytes: impl AsRef<[u8]>) -> String {
    let states = ["a".to_owned(), "b".to_owned()];
    let source = std::io::Cursor::new(bytes.as_ref().to_vec());
    let reader = Reader::log_likelihoods("t", source, &states, &TableOptions::default());
    match reader.and_then(|mut reader| reader.batch(100)) {
        Ok(batch) => {
            batch.iter().flat_map(|b| b.pieces().iter().map(|p| format!("{:?}", b.log_likelihoods(p)))).collect()
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn tables_and_arrays_agree() {
    let inf = f64::NEG_INFINITY;
    for form in [
        b"a,b\n-1,-2\n-inf,0.5\n".to_vec(),
        b"t,b,a\n1,-2,-1\n2,0.5,-Inf\n".to_vec(),
        b"# b a\n-2 -1\n0.5 -inf\n".to_vec(),
        b"# b, a\n-2,-1\n0.5,-inf\n".to_vec(),
        b"# b a\n# from a network\n-2 -1\n0.5 -inf\n# the end\n".to_vec(),
        b"Scores\nt,b,a\n1,-2,-1\n2,0.5,-inf\n".to_vec(),
        b"logp_a,logp_b\n-1,-2\n-inf,0.5\n".to_vec(),
        b"V1,V2\n-1,-2\n-inf,0.5\n".to_vec(),
        b"-1,-2\n-inf,0.5\n".to_vec(),
        b"-1.0e+00 -2.0e+00\n-inf 5.0e-01\n".to_vec(),
        b",0,1\n0,-1,-2\n1,-inf,0.5\n".to_vec(),
        npy("<f8", "False", "(2, 2)", [-1.0, -2.0, inf, 0.5].into_iter().flat_map(f64::to_le_bytes)),
        npy(">f4", "True", "(2, 2)", [-1.0, inf as f32, -2.0, 0.5].into_iter().flat_map(f32::to_be_bytes)),
    ] {
        assert_eq!(logs(&form), "[-1.0, -2.0, -inf, 0.5]", "{}", String::from_utf8_lossy(&form));
    }
    let cube = npy("<f8", "True", "(2, 1, 2)", [1.0, 3.0, 2.0, 4.0].into_iter().flat_map(f64::to_le_bytes));
    assert_eq!(logs(cube), "[1.0, 2.0][3.0, 4.0]");
    assert_eq!(logs("a,b\nNA,NA\n"), "[0.0, 0.0]");
    assert_eq!(logs("nan nan\n-1 -2\n"), "[0.0, 0.0, -1.0, -2.0]");
}

#[test]
fn faults_are_named() {
    assert_says(&logs("a,b\n1,NA\n"), &["line 2", "\"b\"", "missing"]);
    assert_says(&logs("a,b\ninf,1\n"), &["line 2", "-inf"]);
    assert_says(&logs("b,c\n1,1\n"), &["no column \"a\""]);
    for header in ["step,ll", "logp_b,logp_a", "# logp_b logp_a", "V2,V1"] {
        assert_says(&logs(format!("{header}\n1,-3\n2,-4\n")), &["line 1", "not named after the states", "--names"]);
    }
    assert_says(&logs("1,2,3\n"), &["2 states"]);
    assert_says(&logs("0,1\n-1,-2\n"), &["line 1", "--header"]);
    assert_says(&logs(npy("<f8", "False", "(2, 3)", [0; 48])), &["[2, 3]", "2 states"]);
    assert_says(&logs(npy("<f8", "False", "(99999999999999, 2)", [0; 16])), &["cut short"]);
    assert_says(&logs(npy("<i8", "False", "(1, 2)", [0; 16])), &["float64"]);
}
