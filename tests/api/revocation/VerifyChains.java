import java.io.FileInputStream;
import java.security.cert.*;
import java.util.*;

/** Prints the revocation status of each chain file in the arguments, given ca.pem and crls.pem. */
public class VerifyChains {
    public static void main(String[] files) throws Exception {
        var factory = CertificateFactory.getInstance("X.509");
        var anchors = new HashSet<TrustAnchor>();
        for (var root : factory.generateCertificates(new FileInputStream("ca.pem"))) {
            anchors.add(new TrustAnchor((X509Certificate) root, null));
        }
        var crls = new CollectionCertStoreParameters(factory.generateCRLs(new FileInputStream("crls.pem")));
        var parameters = new PKIXParameters(anchors);
        parameters.addCertStore(CertStore.getInstance("Collection", crls));
        for (var file : files) {
            var chain = new ArrayList<>(factory.generateCertificates(new FileInputStream(file)));
            try {
                CertPathValidator.getInstance("PKIX").validate(factory.generateCertPath(chain), parameters);
                System.out.println("good");
            } catch (CertPathValidatorException error) {
                System.out.println(error.getReason());
            }
        }
    }
}
